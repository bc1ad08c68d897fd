"""Private tools that every layer uses: checks, files, tables, figures and progress bars."""
