name: always-null
steps:
  - id: list
    http.get: https://shop.test/items
  - id: page
    extract: { from: steps.list.body, fields: { title: h1 } }
output:
  no_start: .items[0]
  no_body: steps.list.items
  no_field: steps.page.titel
  upper_case: steps.list.headers["Link"]
  hyphen: steps.list.headers.content-type
  right: steps.list.status-steps.list.body.count | [.] | map(.a)
