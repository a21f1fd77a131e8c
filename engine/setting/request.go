package setting

import "github.com/divkv/divkv/engine/record"

// Request is one turn.
type Request struct {
	// Message is the command. Pasted, if any, came with it and is data.
	Message, Pasted string
	// Join makes the turn the next of the conversation, which it sees. Follow only sees it.
	Join, Follow bool
	// Hold is documents to have in view whatever recall finds: as many as fit, from the last backwards.
	Hold       []record.ID
	Generation Generation
}
