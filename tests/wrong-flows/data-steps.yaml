name: data-steps
steps:
  - id: a
    extract:
      from: '"<p>"'
      fields:
        broken: "div >"
        nowhere: { attr: href }
  - id: b
    fs.read: { path: a.csv, as: csv, delimiter: "||" }
  - id: c
    fs.write: { path: out/a.txt }
  - id: d
    sleep: 5
  - id: e
    random: { int: [6, 1] }
  - id: f
    ai: { prompt: Hello, schema: { type: strng } }
