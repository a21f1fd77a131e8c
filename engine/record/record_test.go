package record

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTiersAndIDsAreNamedInJSON(t *testing.T) {
	data, err := json.Marshal([]any{L1, L2, L3, Tier(0), ID(7)})
	require.NoError(t, err)
	assert.JSONEq(t, `["l1", "l2", "l3", "tier(0)", "r7"]`, string(data))
}
