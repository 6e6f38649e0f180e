"""The OTLP receiver behind `serve`."""
