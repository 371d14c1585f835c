```yaml
name: fenced
steps: [{id: a, transform: "1"}]
```
