name: loops
steps:
  - id: a
    for_each:
      over: [1, 2]
      parallel: 4
      max_failures: -1
      steps:
        - id: row
          fs.write: { path: out/rows.csv, csv: { n: "${{ item }}" }, append: true }
        - id: logged
          tool: log@1.0.0
  - id: b
    repeat:
      steps:
        - { id: poll, transform: 1 }
      on_max: fail
