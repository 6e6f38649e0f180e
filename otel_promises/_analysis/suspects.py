def rank(case, poisoned): return ()
