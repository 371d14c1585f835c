name: timeout
steps:
  - { id: tolerated, on_error: continue, http.post: http://shop.test/tolerated/408 }
  - id: each
    for_each:
      over: '["a/422", "b/408", "c/408"]'
      max_failures: 2
      steps:
        - { id: order, http.post: "http://shop.test/orders?item=${{ item }}" }
