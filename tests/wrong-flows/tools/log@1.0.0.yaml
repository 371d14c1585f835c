name: log
version: 1.0.0
capabilities: [fs]
steps:
  - id: line
    fs.write: { path: out/log.txt, text: "done\n", append: true }
