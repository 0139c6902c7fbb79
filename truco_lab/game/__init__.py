"""Cards, rules, odds, questions and views."""
