//! Korean writes particles on to the end of a noun, so one noun has many spellings.

/// Case and other particles, the plural, and forms of "to be".
const PARTICLES: &str = "이 가 은 는 을 를 의 에 에서 에게 께 께서 한테 로 으로 로서 으로서 로써 으로써 와 과 랑 이랑 하고 도 만 \
    뿐 나 이나 나마 부터 까지 마다 보다 처럼 같이 만큼 대로 밖에 조차 마저 든 든지 란 이란 라고 라는 라도 라면 라서 야 요 들 다 \
    인 인가 인데 인지 일까 고 며 면 지만 입니다 입니까 예요 였다 었다 엔 에선 에다 에게서 에겐 한테서 한텐 으론 보단 까진 부턴 \
    야말로 커녕 끼리 이라 이었 였던 였고";
/// As in 큐들에서는.
const MOST_PARTICLES: usize = 3;

/// The word without any particles, which keeps at least one syllable. A noun may merely end like a particle.
pub(super) fn stem(word: &str) -> &str {
    let mut ends = word.char_indices().skip(1).map(|(at, _)| at);
    &word[..ends.find(|&end| is_only_particles(&word[end..])).unwrap_or(word.len())]
}

/// Whether its first two syllables may be a noun, as 경로 is although 로 is a particle. No noun ends like these.
pub(super) fn may_start_a_noun(word: &str) -> bool {
    !matches!(word.chars().nth(1), Some('는' | '를' | '에' | '엔'))
}

pub(super) fn is_only_particles(text: &str) -> bool {
    ends_within(text, MOST_PARTICLES)
}

fn ends_within(text: &str, particles: usize) -> bool {
    let mut rests = PARTICLES.split(' ').filter_map(|particle| text.strip_prefix(particle));
    text.is_empty() || (particles > 0 && rests.any(|rest| ends_within(rest, particles - 1)))
}
