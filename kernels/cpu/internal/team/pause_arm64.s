#include "textflag.h"

// func pause()
// YIELD takes no time on a core with one thread. A barrier takes about as long as x86's PAUSE.
TEXT ·pause(SB), NOSPLIT, $0-0
	ISB $15
	RET
