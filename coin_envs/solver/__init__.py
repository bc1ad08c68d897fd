"""Exact answers for small games. Arrays go in and arrays come out; policies live a layer up."""
