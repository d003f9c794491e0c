"""One folder a domain: its world, rules, text form and drawing."""
