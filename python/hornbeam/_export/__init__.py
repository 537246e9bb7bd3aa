"""A model in other forms: dumps, tables, drawings and ONNX."""
