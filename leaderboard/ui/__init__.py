"""The Gradio app: a file per tab, over the same functions as the command line."""
