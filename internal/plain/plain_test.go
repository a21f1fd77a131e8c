package plain

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestControlCharactersAreWrittenOut(t *testing.T) {
	assert.Equal(t, `\x1b[2J\r\u009b\u202e`+"é 鲸\n\t", Text("\x1b[2J\r\u009b\u202eé 鲸\n\t"))
	assert.Equal(t, `a\nb\t`+"\ufffd", Line("a\nb\t\x9b"))
}
