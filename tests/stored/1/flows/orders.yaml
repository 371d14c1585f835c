name: orders
secrets:
  token: {}
steps:
  - id: each
    for_each:
      over: '["kettle", "lamp", "mug"]'
      steps:
        - id: price
          tool: quote@1.0.0
          with: { item: "${{ item }}" }
        - id: order
          http.post:
            url: http://shop.test/orders/${{ item }}
            auth: { bearer: "${{ secrets.token }}" }
            json: { price: "${{ steps.price }}" }
        - id: log
          fs.write: { path: out/orders.csv, append: true, csv: "${{ [{item: item, price: steps.price}] }}" }
      output: steps.order.body
