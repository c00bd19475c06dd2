package quality

import "sync"

const (
	// maxPadBytes is enough for one sheet of the widest record.
	maxPadBytes = 5 << 20
	// maxSpareBytes bounds the pads that no tally is using, however many cores there are.
	maxSpareBytes = 8 << 20
	// padBytes is what a pad counts for besides its sheets.
	padBytes = 16 << 10
)

// pad has sheets whose memory is used again and again.
type pad struct {
	sheets []*sheet
	// bytes is its size when it was given back.
	bytes int
}

var spare struct {
	sync.Mutex
	pads  []*pad
	bytes int
}

func borrowPad() *pad {
	spare.Lock()
	defer spare.Unlock()
	last := len(spare.pads) - 1
	if last < 0 {
		return new(pad)
	}
	p := spare.pads[last]
	spare.pads[last] = nil
	spare.pads = spare.pads[:last]
	spare.bytes -= p.bytes
	return p
}

func (p *pad) giveBack() {
	p.trim()
	spare.Lock()
	defer spare.Unlock()
	if spare.bytes+p.bytes <= maxSpareBytes {
		spare.pads = append(spare.pads, p)
		spare.bytes += p.bytes
	}
}

// trim lets go of the sheets past maxPadBytes. Each may have grown for another plan, or for an unusually large record.
func (p *pad) trim() {
	p.bytes = padBytes
	for i, s := range p.sheets {
		if p.bytes+s.bytes() > maxPadBytes {
			clear(p.sheets[i:])
			p.sheets = p.sheets[:i]
			return
		}
		p.bytes += s.bytes()
	}
}
