package server

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestToolsReachTheModelAsTheirOwnWords(t *testing.T) {
	var tools []tool
	require.NoError(t, json.Unmarshal([]byte(`[{"type": "function", "function": {"name": "mail", "description": "Send\na <letter>",
		"parameters": {"properties": {"to": {"type": "string", "description": "who, as Zoë"}, "copies": {"type": "integer"}}}}}]`), &tools))
	b, err := newToolbox(tools, nil)
	require.NoError(t, err)
	require.Contains(t, b.planPrompt(&orders{}, nil, "Write."), "\nRequest: Send a <letter>.\nTools:[\"mail\"]\n")
	require.Equal(t, "Write.\n\nWrite the JSON arguments of mail: Send a <letter>.\nto: who, as Zoë", b.argumentsPrompt("Write.", step{tool: "mail"}))
}
