"""The methods of Zhu et al., "Exploiting Enriched Contextual Information for Mobile App Classification" (2012)."""
