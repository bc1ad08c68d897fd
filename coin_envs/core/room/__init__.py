"""The coin room: a walled room where coins of both colors grow, and each player sees a window."""
