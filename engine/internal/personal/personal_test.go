package personal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFindingsBecomeTypedPlaceholders(t *testing.T) {
	for text, want := range map[string]string{
		"Write to å.b+c@mail.example.org.":                            "Write to [EMAIL].",
		"Call +44 20 7946 0958, 020 7946 0958":                        "Call [PHONE], [PHONE]",
		"or (202) 555-0143 or 202-555-0143.":                          "or [PHONE] or [PHONE].",
		"Card 4111 1111 1111 1111 and 378282246310005":                "Card [CARD] and [CARD]",
		"Use sk-" + strings.Repeat("a1", 12) + " now":                 "Use [KEY] now",
		`password: "hunter2hunter2" ok`:                               "[KEY] ok",
		"-----BEGIN PRIVATE KEY-----\nAB\n-----END PRIVATE KEY-----.": "[KEY]\n\n.",
	} {
		got, found := Redact(text)
		assert.Equal(t, want, got)
		assert.Len(t, found, 1, text)
	}
}

func TestOrdinaryNumbersStay(t *testing.T) {
	const text = "On 2026-03-14 at 10:30, 1,250,000 tons; order 4111 1111 1111 1112; v1.2.3; 1851-1891; a token of thanks @ noon."
	got, found := Redact(text)
	assert.Equal(t, text, got)
	assert.Empty(t, found)
}
