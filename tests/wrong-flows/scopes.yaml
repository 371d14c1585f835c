name: scopes
steps:
  - id: early
    transform: [steps.each, steps.early, item, previous, loop.index]
  - id: each
    for_each:
      over: item
      as: steps
      steps:
        - id: inner
          transform: [loop.indx, previous, steps.each]
        - id: early
          transform: 1
  - id: late
    transform: steps.inner
