"""Reading the steps of arithmetic that a call holds, whatever the tool."""
