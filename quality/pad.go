package quality

import "runtime"

// maxPadBytes is enough for one sheet of the widest record.
const maxPadBytes = 5 << 20

// pad has sheets whose memory is used again and again.
type pad struct{ sheets []*sheet }

// sparePads follows the cores, since only so many tallies are busy at once.
var sparePads = make(chan *pad, 2*runtime.GOMAXPROCS(0))

func borrowPad() *pad {
	select {
	case p := <-sparePads:
		return p
	default:
		return new(pad)
	}
}

func (p *pad) giveBack() {
	p.trim()
	select {
	case sparePads <- p:
	default:
	}
}

// trim lets go of the sheets past maxPadBytes. Each may have grown for another plan, or for an unusually large record.
func (p *pad) trim() {
	bytes := 0
	for i, s := range p.sheets {
		bytes += s.bytes()
		if bytes > maxPadBytes {
			clear(p.sheets[i:])
			p.sheets = p.sheets[:i]
			return
		}
	}
}
