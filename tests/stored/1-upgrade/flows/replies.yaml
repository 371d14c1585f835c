name: replies
steps:
  - { id: amz, http.post: http://shop.test/amz }
  - { id: surrogate, http.get: http://shop.test/surrogate }
  - { id: direct, http.post: { url: http://shop.test/direct, status: [200, 303] } }
  - { id: gate, fs.read: gate.txt }
output: [steps.amz.body, steps.surrogate.body]
