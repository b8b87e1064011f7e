"""Check-ins, cell records and GPS stays, as sequences of visits."""
