# What the pipeline is meant to do. `otel-promises promises --manifest` holds a run against it.
agents:
  - id: editor
    role: sends the question round, and answers the user
  - id: researcher
    role: finds the literature
    promises:
      - id: survey
        type: capability
        target: reviewer
        body: survey the literature, with a DOI for each claim
        constraint: at most 20 sources
        withdraw: when the catalogue cannot be reached
        expires: 10m
  - id: reviewer
    role: checks claims against their sources
    accepts: [survey]
    promises:
      - id: fact-check
        target: writer
        body: verify each claim against its cited source
  - id: writer
    role: writes the report
    accepts: [fact-check]
    promises:
      - id: report
        target: editor
        body: a report that cites only reviewed notes

expectations:
  - id: citations-resolve
    from: human
    about: survey
    verifier: reviewer
    severity: error
