name: unknown-keys
descripton: A flow
steps:
  - id: a
    http.gett: https://example.com
  - id: b
    http.get:
    url: https://example.com
  - id: c
    http.get:
      url: https://example.com
      timeout: 5s
      header: { accept: text/html }
  - id: d
    browser:
      - go_to: https://example.com
