image: { repository: registry.example.com/stockroom, tag: "1" }
secret: { name: stockroom }
