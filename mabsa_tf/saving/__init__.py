"""The model directory, and the SavedModel and ONNX exports."""
