"""PyTorch source from a proven model: trace its graph, translate it by table, and print it."""
