-- What a decision record did not accept no longer gives rules, so the documents of `design_docs` are read again.
UPDATE corpus_sources SET digest = '' WHERE listed_in IS NOT NULL AND NOT is_removed;
