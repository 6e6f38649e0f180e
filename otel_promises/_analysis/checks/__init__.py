"""One file a kind of fault. A new check is a function here and a line in the list for the moment at which it runs."""

from otel_promises._analysis.checks import (
    changes,
    contradicted,
    counts,
    error_as_data,
    fabricated,
    misattributed,
    miscalculated,
    reversals,
    signs,
    stale_value,
    substitution,
    unperformed_action,
)

# A claim is a copy of a fact. Is it the right fact?
COPY_CHECKS = (stale_value.check, misattributed.check, error_as_data.check_copy, signs.check)
# A claim has no source. The first check to answer names the fault.
UNSOURCED_CHECKS = (error_as_data.check, miscalculated.check, fabricated.check)
# Claims that a message makes in words, with no value to look up.
STATEMENT_CHECKS = (
    unperformed_action.check,
    error_as_data.check_statements,
    contradicted.check,
    reversals.check,
    counts.check,
    changes.check,
)
# Faults that show only once the whole run is known.
HINDSIGHT_CHECKS = (substitution.check, error_as_data.check_assumed_zero)
