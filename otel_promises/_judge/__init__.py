"""The judge: a model that reads a run and proposes assessments. `_analysis.assessments` checks them."""
