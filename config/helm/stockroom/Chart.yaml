apiVersion: v2
name: stockroom
description: Reserves and releases a shop's stock, exactly once
type: application
version: 0.2.0
kubeVersion: ">=1.27.0-0"
