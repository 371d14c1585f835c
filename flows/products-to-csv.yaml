name: products-to-csv
description: Reads every page of an API, and writes one CSV.
inputs:
  shop: { type: string, default: "http://127.0.0.1:8477" }
steps:
  - id: pages
    repeat:
      max: 100
      steps:
        - id: page
          retry: { attempts: 3, backoff: 500ms }
          http.get:
            url: ${{ inputs.shop }}/api/products
            query:
              page: ${{ previous.next_page // 1 }}
      output: steps.page.body
      until: steps.page.body.next_page == null
  - id: rows
    transform: "[steps.pages[].products[] | {id, name, price: (.price_cents / 100)}]"
  - id: save
    fs.write:
      path: out/products.csv
      csv: ${{ steps.rows }}
output:
  file: steps.save.path
  products: steps.rows | length
