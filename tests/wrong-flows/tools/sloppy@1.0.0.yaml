name: sloppy
version: 1.1.0
capabilities: [net, network]
steps:
  - id: a
    http.get: { url: "https://example.com", save: out/page.html }
  - { id: b, sleep: 1s }
  - { id: c, tool: log@1.0.0 }
