"""From stored results to intervals, figures and a page. Nothing here needs torch."""
