//! What holds for the usage in any transcript.

use tommy_proto::{Paths, ops::spend::Used};

use super::{claude, codex, count, log::Log};
use crate::state::spend::Prices;

/// Costs are real numbers, and a second copy of a transcript adds no call that has an id.
pub(crate) fn usage(bytes: &[u8]) {
    let prices = Prices::load(&Paths::new("/nowhere".into(), "/nowhere/tommy".into())).unwrap();
    for parse in [claude::parse, codex::parse] {
        let read = || {
            let mut log = Log::default();
            bytes.split(|&byte| byte == b'\n').for_each(|line| parse(line, &mut log));
            log
        };
        let mut total = Used::default();
        let mut known_calls = Vec::new();
        count::each_call(&[read()], &prices, |_, call, used| {
            assert!(call.hour_cache_write <= call.cache_write);
            total.add(used);
            known_calls.push((call.id, call.mark));
        });
        assert!(total.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0));

        // Replies that share an id are told apart only while they come close together.
        let logs = [read(), read()];
        let mut ids: Vec<u64> = logs[0].calls.iter().map(|call| call.id).collect();
        ids.sort_unstable();
        if ids.first() != Some(&0) && ids.is_sorted_by(|a, b| a < b) {
            let mut calls = Vec::new();
            count::each_call(&logs, &prices, |_, call, _| calls.push((call.id, call.mark)));
            assert_eq!(calls, known_calls);
        }
    }
}
