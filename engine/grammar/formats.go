package grammar

const (
	// Year 0000 is left out: Python has none.
	anyYear  = `([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`
	leapYear = `(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)`
	date     = `(` + anyYear + `-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|` + leapYear + `-02-29)`

	hourMinute = `([01]\d|2[0-3]):[0-5]\d`
	clock      = hourMinute + `:[0-5]\d(\.\d{1,9})?(Z|[+-]` + hourMinute + `)`

	durationDate = `(\d{1,4}Y(\d{1,4}M(\d{1,4}D)?)?|\d{1,4}M(\d{1,4}D)?|\d{1,4}D)`
	durationTime = `T(\d{1,6}H(\d{1,6}M(\d{1,6}S)?)?|\d{1,6}M(\d{1,6}S)?|\d{1,6}S)`

	// Five labels and a top-level domain of these lengths keep an address within 254 bytes.
	label    = `[A-Za-z0-9](-?[A-Za-z0-9]){0,15}`
	topLevel = `[A-Za-z]{2,16}`
	mailWord = `[A-Za-z0-9_%+-]{1,20}`
	octet    = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	hextet   = `[0-9a-f]{1,4}`
	urlPart  = `([A-Za-z0-9._~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*`
)

// formats gives for each format a pattern of its usual spellings. All that a
// pattern matches has the format; the reverse need not hold.
var formats = map[string]string{
	"date":      date,
	"time":      clock,
	"date-time": date + `T` + clock,
	"duration":  `P(` + durationDate + `(` + durationTime + `)?|` + durationTime + `|\d{1,4}W)`,
	"email":     mailWord + `(\.` + mailWord + `){0,2}@(` + label + `\.){1,5}` + topLevel,
	"hostname":  `(` + label + `\.){0,5}` + label,
	"ipv4":      `(` + octet + `\.){3}` + octet,
	"ipv6":      `(` + hextet + `:){7}` + hextet + `|(` + hextet + `(:` + hextet + `){0,3})?::(` + hextet + `(:` + hextet + `){0,2})?`,
	"uri":       `https?://(` + label + `\.){0,5}` + topLevel + `(:[1-9]\d{0,3})?(/` + urlPart + `)?(#` + urlPart + `)?`,
	"uuid":      `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
}

// integerBits gives the width of each format of signed integers.
var integerBits = map[string]int{"int32": 32, "int64": 64}
