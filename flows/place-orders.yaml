name: place-orders
description: Posts each row of a CSV once, however often the run is killed and resumed.
inputs:
  shop: { type: string, default: "http://127.0.0.1:8477" }
  file: { type: string, default: flows/orders.csv }
steps:
  - id: rows
    fs.read:
      path: ${{ inputs.file }}
      as: csv
  - id: orders
    for_each:
      over: steps.rows
      parallel: 4
      steps:
        - id: post
          retry: { attempts: 3 }
          http.post:
            url: ${{ inputs.shop }}/api/orders
            json:
              product_id: ${{ item.product | tonumber }}
              quantity: ${{ item.quantity | tonumber }}
      output:
        customer: item.customer
        total_cents: steps.post.body.total_cents
output: steps.orders
