//! The wordings by which a sentence shows what it does. Each is matched against `Statement::words`.
//!
//! They are broad, since they only set the score that a sentence needs from `classifier` to be a decision.

use std::sync::LazyLock;

use regex::Regex;

type Cue = LazyLock<Regex>;

macro_rules! cue {
    ($($part:literal),+ $(,)?) => {
        LazyLock::new(|| Regex::new(concat!($($part),+)).expect("cues are valid patterns"))
    };
}

/// Words that may stand before the real start of a sentence. "Right now" is not among them, since it limits the rest.
pub(super) static LEAD: Cue = cue!(
    "^(?: (?:please|pls|ok|okay|so|and|also|actually|nope|nah|yes|yeah|yep|just|then|hmm+|right (?:,|so|then)|btw|fyi|oh|well|but",
    "|(?:make sure|be sure|ensure)(?: that)?(?: you| we| to)?|i want you to|i'd like you to",
    "|agreed ,|sure|fine|alright|great|good|cool|thanks|wait|now|no ,|note :|important :|reminder :|remember [,:]|,))* ",
);

// What keeps a sentence from being a decision.

pub(super) static UNSURE: Cue = cue!(
    "^ (?:if|unless|suppose|imagine|what|why|how|which|who|where|can|could|should|would|shall|did|does|is|are|do (?:we|you|i)) ",
    "| (?:maybe|perhaps|might|could|probably|possibly|not sure|whether|wonder|wondering|i think|i guess|i thought|seems",
    "|looks like|let's try|try using|either|for example|for instance|says|saying|said|told|sometimes|undecided|or not|afaik",
    "|according to|lol|lmao|haha|kidding|(?:haven'?t|have not|not) (?:made up|decided|agreed|settled)) ",
);
pub(super) static PASSING: Cue = cue!(
    " (?:today|tonight|tomorrow|for now|right now|just now|for the time being|at the moment|this time|this once",
    "|until then|until (?:i|we)|yet|temporarily|temporary|one.off|meanwhile|in the meantime|for later|never mind|nevermind",
    "|to start with|for (?:a|the) (?:moment|second|sec|minute|bit)|for the next",
    "|(?:for|in|on|during) (?:this|that) (?:one|task|pr|run|session|step|part|change|commit|test|fix|demo|ticket|branch",
    "|case|chat|conversation|review|turn)|first (?:,|and|then)) | (?:for (?:this|that|it|these|those)|first|later) $",
);
/// Words of those two that a firm rule may have as well, as in "if a test fails, never skip it".
pub(super) static OFTEN_HARMLESS: Cue = cue!(
    "^ (?:if|unless|what|who|where) | (?:says|said|told|either|even temporarily|first (?:,|and|then)) ",
    "| (?:for (?:that|it|these|those)|first|later) $",
);
/// Here "today" is when something starts, and not when it ends.
pub(super) static FROM_TODAY: Cue = cue!(" (?:from|as of|starting|not (?:just|only)(?: for)?) today ");
/// It starts as a program's message does.
pub(super) static DIAGNOSTIC: Cue =
    cue!("^(?: [^ ]+){0,3} [^ ]*(?:error|exception|warning|warn|fatal|panic)(?: [^ ]+)? : ");
/// It points at something that only the conversation explains.
pub(super) static VAGUE: Cue = cue!(
    " (?:with|on|to|use|using|chose|picked|do|add) (?:(?:the|your) )?(?:option ?[0-9a-d]?|approach|plan|suggestion",
    "|recommendation|recommended|suggested|proposed|first|second|third|former|latter|same|other|previous|one|that|this|these|those|it|them|what|whatever|#?[0-9]|[bc]) ",
    "| (?:as|like|what) (?:we|i) (?:decided|agreed) ",
);
/// Its subject is such a pointer.
pub(super) static POINTING: Cue =
    cue!("^ (?:that'?s|it'?s|they'?re|(?:that|this|those|these) (?:is|are|was|will|stays?|should|must)|it|they) ");
/// It is about how the agent should go about the task in hand, or about something attached to the prompt.
pub(super) static ERRAND: Cue = cue!(
    " (?:sub-?agents?|agent teams|mcp|skills?|web search|context7|plan mode|screenshots?|attached|above|below|following",
    "|image #[0-9]+|pasted text) ",
);

// What makes it one.

pub(super) static LABEL: Cue = cue!("^ (?:(?:final|design|key) )?(?:decision|decided) : ");
pub(super) static RULE_LABEL: Cue = cue!("^ (?:(?:new|project|team|house) )?(?:rule|convention|policy|constraint) : ");
pub(super) static DECISIONS_HEADING: Cue = cue!(
    "^(?:(?:key|design|main|technical|architecture|architectural|final|notable|our) )*decisions?(?: made| taken| i made)?$",
    "|^(?:what )?we(?: have|'ve)? (?:decided|agreed)(?: on)?(?: the following)?$",
);
pub(super) static DECLARED: Cue = cue!(
    "^ (?:decided|agreed|settled on|went with) | (?:we|i|team)(?:'?ve| have| has)?(?: (?:all|already|just|now|finally|also))? ",
    "(?:decided|agreed|settled|picked|chose|chosen|opted|voted|rejected|ruled out|standardi[sz]ed|went with) ",
    "| (?:the|our|my) (?:final )?decision is |(?:^| ,| so)(?: [^ ,]+){1,3} it is (?:then )?(?:,|$)",
    "| made up my mind | final answer (?::|$)| and (?:agreed|decided) (?::|that |on )| (?:it's|it is|it was|been) (?:decided|agreed) ",
    "| decision (?:made|taken) | (?:is|are|was|were|been) ruled out | (?:is|are) (?:the one|what) (?:we're|we are|we'll) (?:keep|us|go)",
);
/// It names what was chosen, so it is taken at its word, where "we agreed it looks odd" needs a score.
pub(super) static SETTLED: Cue = cue!(
    "^ we(?:'ve| have)? (?:decided|agreed|settled) (?:on|against|to (?:use|adopt|drop|remove|replace|switch|migrate)) "
);
/// The classifier knows only English, so these are taken at their word.
pub(super) static DECLARED_IN_CJK: Cue = cue!("决定|決定|採用|采用|하기로");
/// The speaker decided what to do with their own day.
pub(super) static OWN_STEP: Cue = cue!(
    " i(?:'ve| have)? (?:decided|chose|opted) to (?:take|try|look|check|start|wait|test|run|read|ask|restart|go|do|give|leave|[a-z]+ (?:it|them)) "
);
pub(super) static STANDING: Cue = cue!(
    " (?:from (?:now|here) on(?:wards?)?|(?:from|as of|starting) (?:today|this point)|(?:going|moving) forward|henceforth",
    "|for good|once and for all|all future|permanently|for the record|in stone|non-?negotiable",
    "|as a (?:general )?(?:rule|principle)|by convention|house (?:style|rule)|(?:new|hard|standing|general) rule",
    "|without exception|no exceptions|under (?:any|no) circumstances|not (?:just|only) (?:today|this)|(?:in|for) (?:all )?new code",
    "|is the way to go|that'?s (?:decided|final|settled|the (?:policy|rule))|definition of done|source of truth",
    "|how many times do i have to|ask me before|(?:before|after) every (?:commit|push|merge|release)",
    "|i (?:always|never|don'?t ever) want|mak(?:e|ing) (?:[^ ,]+ ){1,5}(?:the|our) (?:standard|policy|convention|pattern|norm|rule)",
    "|nobody (?:should|may)|nothing (?:[^ ,]+ ){0,5}may",
    "|out of scope|being phased out|off the table|off.limits|(?:is|are) (?:banned|forbidden|prohibited|frozen|not allowed)",
    "|(?:the|our) (?:rule|convention|policy|standard|baseline) (?:here )?is|is (?:the|our) (?:standard|policy|convention)",
    "|is our only) |^ (?:remember that|in (?:the )?future|for future reference) | (?:in|for) (?:the )?future (?:$|, )",
    "| (?:this|our) (?:repo|project|codebase|app) is(?: [^ ,]+){1,2} only |, (?:ever|period|full stop|end of discussion) (?:$|, )",
);
/// The word after "always" or "never" is captured, since only a verb in its plain form makes a rule.
pub(super) static ALWAYS_OR_NEVER: Cue =
    cue!("(?:^| [,:]| and| but| so| we| should| must| shall| to| please) (?:always|never)(?: ever)? ([^ ]+) ");
pub(super) static BANNING: Cue = cue!(
    "^ (?:stop using|avoid|no more|no new|(?:don'?t|do not) (?:ever|use|introduce|log|store|mock|import|depend on|hard-?code",
    "|swallow|expose|add|commit|push|edit|modify|touch)) |^ i (?:don'?t|do not) want (?:to use|any) ",
    "|^ no(?: [^ ,]+){1,3} in(?: [^ ,]+){0,2} (?:code|codebase|production|[a-z]*[a-rt-z]s) $| (?:and|so|,) (?:don'?t|do not) use ",
    "|(?:^| ,| and| so) (?:we (?:don'?t|do not|no longer|won'?t|will not|aren'?t)|we'?re not|we are not|let'?s not) ",
    "(?:be |going to )?(?:use|using|do|doing|allow|support|supporting|add|adding|commit|store|ship|mock|log|write|depend) ",
);
/// A bare "use X" is mostly about the next step. It lasts if it is said for both, or says in place of what.
pub(super) static CHOOSING: Cue = cue!(
    "(?:^| let'?s| we'?re| we are| i'?m| we'?ll| we will| we should| we) (?:just )?",
    "(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|stay(?:ing)? (?:on|with)|standardi[sz](?:e|ing) on|settle on|(?:continue|keep) using) ",
    "|^ (?:let'?s|let us|we'?ll|we will|we should|we'?re going to|we are going to|i'?d rather|(?:i|we) want to|i wanna)",
    "(?: just| only)? (?:use|adopt|switch|migrate|store|drop|keep) ",
    "|^ (?:i )?prefer |^ (?:we'?re|we are) (?:dropping|keeping|moving|switching|migrating|using) ",
    "|^ (?:here (?:, )?)?we (?:only |always )?(?:use|prefer|follow|target|require|support|store|keep|write) ",
    "|^ (?:only )?(?:use|adopt) .*(?:instead of|rather than|, not|and not) ",
    "|^ (?:store|persist|represent|encode|serialise|serialize)(?: [^ ,]+){1,6} (?:as|in) ",
);
/// "Use Redis for the cache". This one is matched against the text, since the capital shows that it names a product.
pub(super) static NAMED_USE: Cue = cue!(r"\b[Uu]se \p{Lu}\S*(?: \S+)? for ");

// What only hints at one. Bug reports and orders for the task in hand are worded so as often. Outside a short reply,
// a decision needs at least this much.

pub(super) static EVERYWHERE: Cue = cue!(
    " (?:(?:in|for|on|across) (?:this|our|the whole) (?:repo|repository|project|codebase|code base|app|library|crate|firmware)",
    "|(?:in|for|on|across) all (?:of )?our|of any kind|(?:after|for) every (?:change|task)",
    "|project-wide|across the (?:board|codebase|project|repo)|everywhere|anywhere|throughout|ever",
    "|without (?:asking|checking with)|(?:whenever|every time|any ?time) you|(?:all|any|anything) new) |^ in general ",
);
pub(super) static OBLIGATION: Cue = cue!(
    " (?:must|shall|(?:has|have|is|are) to|(?:should|may) only) ",
    "|(?:^ (?:all|every|any|anything|everything|nothing|new)| [,:] (?:all|every|any) new) ",
    "(?:[^ ,]+ ){0,5}(?:should|needs?|gets?|may|goes) ",
);
/// A rule that is stated as a fact, as in "secrets go in the vault, not in git".
pub(super) static PRINCIPLE: Cue = cue!(
    " (?:stays?|lives? in|belongs? in|go(?:es)? (?:in|through)|(?:is|are|gets?|will) (?:always|never)",
    "|remains?|follows?|(?:is|are) (?:rejected|dropped|abandoned)) ",
    "|(?:s|^ (?:this|our) [a-z]+) (?:always|never|only) [^ ]| only (?:$|, (?:no|not|never) )|, (?:no|never) [^ ]",
    "|s are (?:written|stored|named|defined|kept|immutable|read-only) | and nothing else | is (?:our|the (?:only|authority)) ",
    "| (?:no longer|won'?t be|only) supported |^ our minimum |, we only [^ ]",
    "|^(?: [^ ,]+){1,3} (?:for|in|on) all |^(?: [^ ,]+){0,2} [a-z]+s should be .* , not ",
);
/// "We don't ship on Fridays". The verb is captured, since "we don't have a logo" is only how things stand.
pub(super) static ABSTAINING: Cue = cue!("(?:^| [,:]| and| so) we (?:don'?t|do not|no longer) ([^ ]+) ");
/// It goes on to say what happens instead, which makes such a fact a complaint.
pub(super) static SYMPTOM: Cue =
    cue!(" (?:the|it|they) (?:[^ ,]+ ){0,2}(?:just|still|keeps?) | for some reason | nothing happens ");
pub(super) static ORDERING: Cue = cue!(
    "^ (?:only )?(?:use|adopt) .*(?:over|for) |^ (?:switch|migrate)(?: [^ ,]+){0,4} to ",
    "|^ (?:keep|put|name|prefix)(?: [^ ,]+){1,6} (?:as|in|under|with|out of) ",
);

/// A decision with no other telling word is a rule if it has one of these.
pub(super) static GENERALISING: Cue = cue!(
    " (?:never|always|every|each|any|anything|nothing|nobody|no|don'?t|doesn'?t|only|if|when|whenever|unless|you|your) "
);

// An agent's choices.

pub(super) static CONTRAST: Cue = cue!(" (?:instead of|rather than|, not|and not|over) ");
pub(super) static AGENTS_CHOICE: Cue = cue!(
    "^(?: for(?: [^ ,]+){1,5}(?: ,)?)? (?:i(?:'ve| have)? (?:went with|gone with|chose|chosen|opted for|settled on",
    "|picked|decided)|i'm going with) ",
);
pub(super) static AGENTS_DESIGN: Cue = cue!(
    " (?:deliberately|by design|on purpose) ",
    "|^ i(?:'ve| have|'m)? (?:made|making|put|defined|replaced|using) .*(?:instead of|rather than| because | since )",
);
pub(super) static JOINT_DECISION: Cue = cue!("^ (?:we(?:'ve| have)? (?:decided|agreed|settled on|chose)|decided) ");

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
/// An answer that leaves the choice open, or a harness's stand-in for one that was not given.
pub(super) static UNDECIDED: Cue = cue!(
    "^ (?:notes only|none of the above)(?: ,)? $|^ (?:(?:i|i'm|im) )?(?:not sure|unsure|no preference|no idea|idk",
    "|(?:don'?t|do not) (?:know|care|mind|understand)|you (?:decide|choose|pick)|up to you|your call|whatever|either) ",
);
pub(super) static THANKS: Cue =
    cue!("^ (?:thanks|thank you|great|perfect|nice|cool|continue|go on|keep going|carry on)(?: [^ ]+){0,2} $");
pub(super) static ACKNOWLEDGING: Cue = cue!("^ (?:understood|noted|ok|okay|got it|will do|fine) $");
pub(super) static APPROVING: Cue = cue!("^ (?:approved the plan|(?:yes , )?(?:please )?implement (?:the|this) plan) $");
/// Captures the option's number or letter.
pub(super) static PICK: Cue = cue!(
    "^ (?:(?:let's|lets|we'll|i'll) )?(?:(?:go with|going with|use|do|take) )?(?:option|approach) ?([0-9a-d]) ",
    "|^ (?:(?:let's|lets) )?(?:go with )?([a-d])(?: please)? $",
);
/// Captures the words by which a reply may name one of a question's alternatives.
pub(super) static NAMING: Cue =
    cue!("^ (?:(?:let's|lets|we'll) )?(?:(?:go with|use) )?(?:(?:the|an?) )?([^,]+?)(?: please)? (?:$|, )");
pub(super) static OPTION: Cue = cue!("^ (?:option|approach) ([0-9a-d]) [,:] ");

// Taking something back.

/// What follows one of these, to the end of the clause, is turned down.
pub(super) static REJECTING: Cue = cue!(
    " (?:instead of|rather than|, not|and not|over|never|don't|dont|do not|must not|not to|against|no longer|no more|no|avoid",
    "|stop using|stopped using|drop|dropp(?:ed|ing)|ditch(?:ed)?|scrap(?:ped)?|abandon(?:ed)?|removed?|g[eo]t rid of",
    "|rip(?:ped)? out|(?:forget|ignore) what i said about|forget(?: about)?|uninstall(?:ed)?|revert(?:ed|ing)?|roll(?:ed)? back|undo|undid|back(?:ed)? out|replac(?:e|ed|ing)",
    "|(?:away|back|switch|switched|switching|moved?|moving|migrated?|migrating) (?:from|off)|not using) ",
);
/// Captures the name, since to drop "the YAML dependency" is to drop YAML.
pub(super) static PACKAGE: Cue = cue!("^ the ([^ ]+) (?:dependency|library) ?$");
pub(super) static REVERTING: Cue = cue!(
    " (?:revert|reverted|reverting|roll back|rolled back|undo|undid|backed out|put it back|rip (?:it|that) out|reverse that",
    "|(?:go|going|went|switch|switched|is|are",
    "|changed?) back to|(?:is|are) an? [^ ]+(?: [^ ]+)? again|uses? [^ ]+(?: [^ ]+)? again) ",
);
pub(super) static ABANDONING: Cue = cue!(
    " (?:no longer|any ?more|stop using|stopped using|drop|dropped|dropping|ditch|ditched|scrap|scrapped|abandon|abandoned",
    "|remove|removed|rid of|ripped out|rip out|forget|what i said about|replace|replaced|switch|switched|moved|migrated|instead of) ",
);
pub(super) static RETRACTING: Cue = cue!(
    " (?:scratch|scrap|forget|ignore|disregard|never mind) (?:that |the whole thing |what i said (?:$|, |earlier |before ))",
    "| (?:take (?:that|it) back|changed my mind|change of plans?|on second thoughts?|i withdraw) ",
);
/// A reply that goes back on something opens so.
pub(super) static RECONSIDERING: Cue = cue!(
    "^(?: [^ ]+){0,2} (?:nope|nah|no(?: ,| wait| $)|stop(?: ,| $)|wait(?: ,| $)|sorry|actually|hold on|hang on)",
    "| (?:new plan|after all|instead(?: ,| $)|take (?:[^ ]+ ){1,3}out )",
);
/// It takes back a view, where "scratch that" may as well take back the last order.
pub(super) static RECANTING: Cue = cue!(" (?:take (?:that|it) back|i withdraw) ");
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
    said told gave came found meant sent wrote understood mind again on in at with when happy good nice right , :";
/// What follows "we don't" in a remark on how things stand.
pub(super) const NOT_HABITS: &str = "have need know want see get care think seem understand even really actually \
    currently like remember own show handle check";
/// Words that say nothing of what a decision is about.
pub(super) const FILLER: &str = "use used using decide decided decision agree agreed settle settled choose chose chosen \
    opt opted go going went stick sticking stay let lets please ok okay actually instead always never ever must shall \
    now keep put store switch switched change commit work idea thing approach anymore longer back again want need \
    prefer recommended make yes yeah thanks hmm btw forward rule";
