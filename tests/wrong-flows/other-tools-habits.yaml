name: other-tools-habits
steps:
  - id: send
    if: true
    http.post:
      url: https://shop.test/orders
      params: { page: 1 }
      json: '{"sku": "a1"}'
  - id: buy
    mode: write
    when: not steps.send
    browser:
      - click: //button
      - click: button:has-text("Buy")
      - click: a[title=">> next"]
      - click: .md\:visible
  - id: search
    http.post:
      url: https://shop.test/search?q=${{ "a b" | @uri }}
      headers: { Content-Type: text/xml }
      body: <q>${{ "a&b" | @html }}</q>
  - id: log
    http.post: { url: https://shop.test/log, json: "[INFO] done [${{ 1 }}]" }
output: length(steps.buy)
