name: http-arguments
steps:
  - id: a
    http.post:
      url: example.com/hook
      query: a=1&b=2
      json: { "${{ 1 }}": 1 }
      form: { a: 1 }
      status: [2xx]
  - id: b
    http.get:
      headers: { Accept: text/html, accept: text/plain }
  - id: c
    http.get: https://example.com/${{ 1
