"""One run as a web page. The same templates make the one-file report and the pages of `serve`."""
