{
  // Note: the name
  "name": "slashes",
  "steps": [{"id": "a", "transform": "1"}]
}
