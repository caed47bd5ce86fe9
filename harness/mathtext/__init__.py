"""Numbers and mathematical notation in text: the one reader that datasets, grading and causes all use."""
