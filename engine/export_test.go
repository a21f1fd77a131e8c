package engine

// OpenOn lets tests put a spy or a faulty back end under an engine.
var OpenOn = open
