//! The wordings by which a sentence shows what it does. Each is matched against `Statement::words`.

use std::sync::LazyLock;

use regex::Regex;

type Cue = LazyLock<Regex>;

macro_rules! cue {
    ($($part:literal),+ $(,)?) => {
        LazyLock::new(|| Regex::new(concat!($($part),+)).expect("cues are valid patterns"))
    };
}

/// Words that may stand before the real start of a sentence.
pub(super) static LEAD: Cue = cue!(
    "^(?: (?:please|pls|ok|okay|so|and|also|actually|nope|nah|yes|yeah|yep|just|then|hmm+|right|btw|fyi|oh|well|but",
    "|(?:make sure|be sure|ensure)(?: that)?(?: you| we| to)?|i want you to|i'd like you to",
    "|agreed ,|sure|fine|alright|great|good|cool|thanks|wait|now|no ,|note :|important :|reminder :|remember [,:]|,))* ",
);

// What keeps a sentence from being a decision.

pub(super) static UNSURE: Cue = cue!(
    "^ (?:if|unless|suppose|imagine|what|why|how|which|who|where|can|could|should|would|shall|did|does|is|are|do (?:we|you|i)) ",
    "| (?:maybe|perhaps|might|could|probably|possibly|not sure|whether|wonder|wondering|i think|i guess|i thought|seems",
    "|looks like|let's try|try using|either|for example|for instance|says|said|told|sometimes|undecided|or not",
    "|(?:haven'?t|have not|not) (?:made up|decided|agreed|settled)) ",
);
pub(super) static PASSING: Cue = cue!(
    " (?:today|tonight|tomorrow|for now|right now|just now|for the moment|for the time being|at the moment|this time",
    "|this once|until then|until (?:i|we)|yet|temporarily|temporary|one.off|meanwhile|in the meantime|for later|never mind|nevermind|to start with",
    "|(?:for|in|on|during) (?:this|that) (?:one|task|pr|run|session|step|part|change|commit|test|fix|demo|ticket|branch",
    "|case|chat|conversation|review|turn)|for (?:this|that|it) $|first (?:$|, |and |then )|later $)",
);
/// It reports that something is wrong, and only sounds like a rule.
pub(super) static COMPLAINT: Cue =
    cue!(" (?:fails|failed|failing|broken|crashes|crashed|hangs|doesn't work|isn't working|not working|still|but it) ");
/// After "no", these report what was seen.
pub(super) static SYMPTOM: Cue = cue!(
    "^ no (?:more |new )?(?:errors?|warnings?|changes?|difference|output|results?|data|luck|problems?|issues?|rows|entries|sign) "
);
/// A prohibition of "the" something is about the thing in hand.
pub(super) static PARTICULAR: Cue = cue!("^ (?:don't|dont|do not|stop|avoid) [^ ]+ (?:the|my|your) ");
/// It starts as a program's message does.
pub(super) static DIAGNOSTIC: Cue =
    cue!("^(?: [^ ]+){0,3} [^ ]*(?:error|exception|warning|warn|fatal|panic)(?: [^ ]+)? : ");
/// It points at something that only the conversation explains.
pub(super) static VAGUE: Cue = cue!(
    " (?:with|on|to|use|using|chose|picked|do|add|for) (?:(?:the|your) )?(?:option ?[0-9a-d]?|approach|plan|suggestion",
    "|recommendation|recommended|suggested|proposed|first|second|third|former|latter|same|other|previous|one|that|this|these|those|it|them|what|whatever|#?[0-9]|[bc]) ",
    "| (?:as|like|what) (?:we|i) (?:decided|agreed) ",
);
/// It is about how the agent should go about the task in hand.
pub(super) static ERRAND: Cue = cue!(
    " (?:sub-?agents?|agents?|agent teams|mcp|skills?|worktrees?|browser|simulator|emulator|web search|the web|context7",
    "|grep|curl|tmux|gh|todos?|plan mode|tool|tools|command|screenshots?|attached|above|below|following|placeholders?",
    "|opus|sonnet|haiku|reference|context|inspiration|branch|account|credentials|sample|example|opportunity",
    "|icon|button|padding|margin|font|bigger|smaller|darker|lighter|[0-9]+px) ",
);

// What makes it one.

pub(super) static LABEL: Cue = cue!("^ (?:(?:final|design|key) )?(?:decision|decided) : ");
pub(super) static RULE_LABEL: Cue = cue!("^ (?:(?:new|project|team|house) )?(?:rule|convention|policy|constraint) : ");
pub(super) static DECISIONS_HEADING: Cue = cue!(
    "^(?:(?:key|design|main|technical|architecture|architectural|final|notable|our) )*decisions?(?: made| taken| i made)?$",
    "|^(?:what )?we(?: have|'ve)? (?:decided|agreed)(?: on)?(?: the following)?$",
);
pub(super) static DECLARED: Cue = cue!(
    "(?:^| (?:we|i|(?:the|our|whole) team)(?:'ve| have| has)?(?: (?:all|already|just|now|finally|also))?) ",
    "(?:decided|agreed (?:on|to|that|with (?:[^ ,]+ ){1,3}(?:to|that|on))|settled on|picked (?:[^ ,]+ ){1,3}(?:for|over|as)|chose|chosen|opted|standardi[sz]ed on|went with) ",
    "|(?:^| (?:we're|we are|i'm|im|let's|lets|we'll|we will|we should)) ",
    "(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|stay(?:ing)? (?:on|with)|standardi[sz](?:e|ing) on|settle on|(?:continue|keep) using) ",
    "| (?:the|our|my) (?:final )?decision is |(?:^| ,| so)(?: [^ ,]+){1,3} it is (?:then )?,? ?$| made up my mind | final answer : |决定|決定|採用|采用|하기로",
);
/// The speaker decided what to do with their own day.
pub(super) static OWN_STEP: Cue = cue!(
    " i(?:'ve| have)? (?:decided|chose|opted) to (?:take|try|look|check|start|wait|test|run|read|ask|restart|go|do|give|leave|[a-z]+ (?:it|them)) "
);
pub(super) static STANDING: Cue = cue!(
    " (?:from now on|going forward|from here on|for the record|as a rule|by convention|for future reference",
    "|house (?:style|rule)|without exception|no exceptions|(?:or|and) in (?:the )?future|is the way to go|as a general rule|permanently|that'?s (?:decided|final|settled|the (?:policy|rule))",
    "|new rule [,:]|how many times do i have to|ask me before|before every (?:commit|push|merge|release)|in (?:all )?new code",
    "|(?:is|are) (?:out of scope|being phased out)|is our only|nobody (?:should|may)",
    "|(?:the|our) (?:rule|convention|policy|standard) (?:here )?is|(?:is|are) the (?:single )?source of truth",
    "|(?:is|are) (?:banned|forbidden|not allowed in (?:this|our)|off limits|off-limits)) |^ (?:remember that|in (?:the )?future ,? ?(?:always|never|use|don't)) ",
);
/// The word after "always" or "never" is captured, since only a verb in its plain form makes a rule.
pub(super) static ALWAYS_OR_NEVER: Cue =
    cue!("(?:^| [,:]| and| but| we| should| must| shall| to| please) (?:always|never)(?: ever)? ([^ ]+) ");
pub(super) static OBLIGATION: Cue = cue!(
    " must |^ (?:all|every|any|new) (?:[^ ,]+ ){1,4}(?:should|needs? to|ha(?:s|ve) to) | (?:should|may) only ",
    "|^(?: [^ ,]+){0,2} [^ ]+[^i ]s (?:(?:have|need) to be|should .* (?:, not|instead of|rather than|everywhere)) ",
    "|^ i want (?:all|every) (?:[^ ,]+ ){1,3}to (?:go through|use|be|have) |^(?: [^ ,]+){0,3} [^ ]+s (?:is|are) (?:always|never) .*, (?:never|always|not|use|set) ",
    "|^ nothing (?:[^ ,]+ ){0,5}may ",
);
pub(super) static NO_OBLIGATION: Cue = cue!(
    " (?:it|that|this|i|you|there|they|something) must | must (?:have been|have [a-z]+ed|be (?:an?|the|some[a-z]*|why|because)) ",
    "|^ (?:the|this|that|your|my) (?:[^ ]+ ){1,3}must (?:be|show|have|display|return|open|appear|include|contain) ",
    "|^ (?:the|this|that|your|my) .* should only ",
    "| (?:must|should|to) (?:still )?(?:pass|work|compile|build|be (?:green|passing|fixed|done|updated)) ",
);
pub(super) static PRACTICE: Cue = cue!(
    "^ (?:(?:in this [a-z]+|here) (?:, )?)?we (?:only )?(?:use|prefer|follow|target|require|support|store|keep) ",
    "|(?:^| ,) we (?:don't|dont|do not|no longer) (?:use|allow|support|commit|store|ship|mock|log) ",
    "|^ (?:we're|we are) (?:dropping|moving (?:to|off|away|from)|switching|migrating|not going to (?:use|support)|no longer) ",
    "|^(?: [^ ,]+){0,3} [^ ]+s (?:always|never|only) (?:go|use|live|come) |^(?: [^ ,]+){1,3} (?:comes?|go|goes) (?:from|through|in|to)(?: [^ ,]+){1,4} only $",
    "|^(?: [^ ,]+){0,2} [^ ]+s (?:are|use|go|follow|live)(?: [^ ,]+){1,4} in (?:this|our) (?:repo|project|codebase|app) ",
    "|^ (?:we're|we are) using (?:[^ ,]+ ){1,3}(?:for|instead of|, not) |^ (?:let's|lets|we'll|we will) (?:drop|end) (?:[^ ,]+ ){0,3}support ",
    "|^ (?:let's|lets|we'll|we will) make (?:[^ ,]+ ){1,4}the default ",
    "|^ i prefer |^ prefer .* (?:over|to) |^ (?:let's|lets|we'll|we will|we should|we) (?:not|won't|shouldn't) (?:use|support|depend on) ",
    "|^(?: [^ ,]+){1,3} (?:live|lives|belong|belongs) (?:in|under|next to|beside) |^(?: [^ ,]+){1,3} follows? .* here $",
    "|^ (?:we'll|we will|let's|lets) keep .* (?:and not|instead of|rather than|, not) ",
);
/// With one of these, an order holds beyond the task.
pub(super) static EVERYWHERE: Cue = cue!(
    " (?:in (?:this|our) (?:repo|repository|project|codebase|code base)|project-wide|across the (?:board|codebase|project",
    "|repo)|everywhere|anywhere|ever|without (?:asking|checking with)) |, always $",
);
pub(super) static ORDER: Cue =
    cue!("^ (?:i )?(?:no|don't|dont|do not|avoid|use|only|keep|prefer|stick) |^(?: [^ ,]+){1,3} is [0-9]+ ");
pub(super) static PROHIBITION: Cue = cue!(
    "^ (?:(?:don't|dont|do not) (?:use|introduce|log|store|mock|import|depend on|hard-?code|swallow|expose|add (?:any )?",
    "(?:new |more )?(?:dependencies|libraries|packages|comments|emojis?))|stop using|avoid using|no more) ",
    "|^ no(?: [^ ,]+){1,3} in(?: [^ ,]+){0,2} [^ ]*(?:code|codebase|production|[a-rt-z]s) $",
    "|^ (?:don't|dont|do not) (?:commit|push|edit|modify|touch) (?:(?:directly )?to (?:main|master)|secrets|generated|vendored) ",
);
/// "Let's" makes it the project's choice, where a bare order may be only about the next step.
pub(super) static JOINT: Cue = cue!(
    "^ (?:let's|lets|let us|we'll|we will|we should|we're going to|we are going to|i'd rather|i want to|i wanna)(?: just| only)? "
);
pub(super) static CHOOSING: Cue = cue!("^ (?:only )?(?:use|adopt|(?:switch|migrate)(?: [^ ,]+){0,4} to) ");
pub(super) static STORING: Cue =
    cue!("^ (?:store|persist|represent|encode|serialise|serialize)(?: [^ ,]+){1,5} (?:as|in) ");
pub(super) static PLACING: Cue = cue!("^ (?:keep|put|name|prefix)(?: [^ ,]+){1,6} (?:as|in|under|with|out of) ");
pub(super) static CONTRAST: Cue = cue!(" (?:instead of|rather than|, not|and not|over) ");
pub(super) static AGENTS_CHOICE: Cue = cue!(
    "^ (?:i(?:'ve| have)? (?:went with|gone with|chose|chosen|opted for|settled on|decided (?:on|against|to use))",
    "|i'm going with) ",
);
pub(super) static JOINT_DECISION: Cue = cue!("^ (?:we(?:'ve| have)? (?:decided|agreed|settled on|chose)|decided) ");

// A rule that is stated as a fact. All but the first are matched against one clause.

pub(super) static CLAUSE_END: Cue = cue!(" (?:[,:]|so|but) ");
/// Captures the verb.
pub(super) static HABIT: Cue = cue!("^ we (?:don't |dont |do not |only )?([^ ]+) ");
pub(super) static STAYING: Cue = cue!(
    " (?:only |always |ever )*(?:(?:stays?|remains?|lives?|belongs?) (?:in|out of|under)|go(?:es)? (?:through|thru)) "
);
pub(super) static GOING: Cue =
    cue!(" (?:only |always |ever )*(?:go(?:es)? (?:in|into|under)|comes? from|runs? against|(?:is|are) for) ");
pub(super) static EVERY_ONE: Cue = cue!("^ (?:every|anything|all new|all public) ");
pub(super) static REQUIRING: Cue = cue!(" (?:gets|needs?|takes|(?:has|have|is|are) to) ");
pub(super) static ONLY: Cue = cue!(" (?:only|for everything|for all(?: [^ ]+){1,2}) $");
pub(super) static BEING: Cue = cue!(" (?:is|are|has to|have to) ");
pub(super) static EVERY_CASE: Cue = cue!(" (?:only|always|every|everything|in any|in all|throughout) ");
pub(super) static EXCLUDING: Cue = cue!("^ (?:no|not|never|don't|dont|everything else) [^ ]");
pub(super) static FORBIDDING: Cue = cue!("^ (?:no|never|don't|dont) [^ ]");
/// A ban, or a description of the whole project.
pub(super) static PROJECT_WIDE: Cue = cue!(
    "(?:^| [,:]| and) no(?: [^ ,]+){1,4} (?:(?:in|on) (?:this|our) (?:app|site|service|library|crate|package|firmware) |, ever )",
    "| (?:this|our) (?:repo|project|codebase|app) is(?: [^ ,]+){1,2} only |^ only(?: [^ ,]+){1,5} (?:is|are) supported ",
    "|^ this is an?(?: [^ ,]+){1,2} (?:repo|project|codebase) , (?:don't|dont|do not|no|never) ",
    "|^ (?:in (?:this|our) [a-z]+ (?:, )?)we |^ our(?: [^ ,]+){1,2} uses? .*throughout ",
    "|^ (?:every ?time|whenever) (?:i|you|we) .* you (?:need to|have to|should|must) ",
);

// Questions and their answers.

/// It asks how the project should be, and not whether the agent should do something.
pub(super) static PROPOSAL: Cue = cue!(
    "(?:^| ,) (?:should|shall) (?:i|we) (?:also |just )?(?:use|store|default|require|treat|allow|support|adopt|standardi[sz]e) ",
    "|(?:^| ,) (?:should|shall) .* (?:per|by default|default to|always|never) ",
);
pub(super) static OFFER: Cue = cue!(" (?:want|like) me to (?:use|store|switch|standardi[sz]e|adopt) ");
/// A question about what to do next, and not about how the project should be.
pub(super) static PROCEDURE: Cue = cue!(
    " (?:proceed|continue|next|now|first|start|begin|commit|push|pr|pull request|merge|rebase|deploy|apply|go ahead",
    "|like to do|like me to|want me to|want to do|work on|focus|execute|execution|ready|look right|look good|scope) ",
);
pub(super) static YES: Cue = cue!(
    "^ (?:yes|yep|yeah|yup|sure|ok|okay|agreed|approved|go ahead|go for it|do it|do that|sounds good|looks good|lgtm",
    "|please do|let's do it|correct)(?: (?:,|please|thanks|do it|do that|go ahead|let's do it|let's do that|sounds good))* $",
);
pub(super) static NO: Cue = cue!("^ (?:no|nope)(?: , thanks)? $");
pub(super) static THANKS: Cue =
    cue!("^ (?:thanks|thank you|great|perfect|nice|cool|continue|go on|keep going|carry on)(?: [^ ]+){0,2} $");
pub(super) static ACKNOWLEDGING: Cue = cue!("^ (?:understood|noted|ok|okay|got it|will do|fine) $");
pub(super) static APPROVING: Cue = cue!("^ (?:approved the plan|(?:yes , )?(?:please )?implement (?:the|this) plan) $");
/// Captures the option's number or letter.
pub(super) static PICK: Cue = cue!(
    "^ (?:(?:let's|lets|we'll|i'll) )?(?:(?:go with|going with|use|do|take) )?(?:option|approach) ?([0-9a-d]) ",
    "|^ (?:(?:let's|lets) )?(?:go with )?([a-d])(?: please)? $",
);
pub(super) static OPTION: Cue = cue!("^ (?:option|approach) ([0-9a-d]) [,:] ");

// Taking something back.

/// What follows one of these, to the end of the clause, is turned down.
pub(super) static REJECTING: Cue = cue!(
    " (?:instead of|rather than|, not|and not|over|never|don't|dont|do not|must not|not to|against|no longer|no more|no|avoid",
    "|stop using|stopped using|drop|dropp(?:ed|ing)|ditch(?:ed)?|scrap(?:ped)?|abandon(?:ed)?|removed?|g[eo]t rid of",
    "|rip(?:ped)? out|forget(?: about)?|revert(?:ed|ing)?|roll(?:ed)? back|undo|undid|back(?:ed)? out|replac(?:e|ed|ing)",
    "|(?:away|back|switch|switched|switching|moved?|moving|migrated?|migrating) (?:from|off)|not using) ",
);
pub(super) static REVERTING: Cue = cue!(
    " (?:revert|reverted|reverting|roll back|rolled back|undo|undid|backed out|(?:go|going|went|switch|switched|is|are",
    "|changed?) back to|(?:is|are) an? [^ ]+(?: [^ ]+)? again|uses? [^ ]+(?: [^ ]+)? again) ",
);
pub(super) static ABANDONING: Cue = cue!(
    " (?:no longer|any ?more|stop using|stopped using|drop|dropped|dropping|ditch|ditched|scrap|scrapped|abandon|abandoned",
    "|remove|removed|rid of|ripped out|rip out|forget|replace|replaced|switch|switched|moved|migrated|instead of) ",
);
pub(super) static RETRACTING: Cue = cue!(
    " (?:scratch that|scrap that|forget that|ignore that|disregard that|never mind that|take that back|changed my mind|change of plans?) ",
);
/// An agent reports what it did in these words. Anything else that it says of reverting is a plan or an offer.
pub(super) static REPORTING: Cue = cue!(
    "^ (?:(?:i|we)(?:'ve| have)? )?(?:reverted|rolled back|undid|backed out|went back|switched|replaced|removed|dropped) ",
    "| (?:is|are) (?:back to|an? [^ ]+(?: [^ ]+)? again) | (?:was|been|is) (?:reverted|rolled back) ",
);
pub(super) static CONCEDING: Cue = cue!(
    " (?:i was wrong|i was mistaken|my mistake|scratch that|correction :|i misread|i misspoke|spoke too soon|red herring",
    "|doesn't hold|does not hold|that's wrong|that is wrong|that was wrong|not the cause|isn't the cause) ",
);
/// An agent's own word on whether its work passes.
pub(super) static CLAIMING: Cue = cue!(
    " (?:tests?|specs?|suite|checks?|builds?|ci|lint|linter|clippy|typecheck|everything|all) .*",
    "(?:pass|passes|passed|passing|green|succeeds?|succeeded|successful|successfully|clean|cleanly|works|ok) ",
    "| (?:passes|passing|verified) ",
);

/// Words that follow "always" or "never" in a remark, though they do not end as a past tense or a third person does.
pub(super) const NOT_ORDERS: &str = "the a an been seen heard got had was were did saw knew thought made went ran \
    said told gave came found meant sent wrote understood mind again on in at with when happy good nice , :";
/// Words that say nothing of what a decision is about.
pub(super) const FILLER: &str = "use used using decide decided decision agree agreed settle settled choose chose chosen \
    opt opted go going went stick sticking stay let lets please ok okay actually instead always never ever must shall \
    now keep put store switch switched change commit work idea thing approach anymore longer back again want need \
    prefer make yes yeah thanks hmm btw forward rule";
