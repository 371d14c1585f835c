name: yaml-comma-in-braces
steps:
  - id: tell
    http.post:
      url: https://example.com/hook
      json: { text: Hello, world, cleared: , count:2 }
