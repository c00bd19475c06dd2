package delta

// A probe lists one page of the files numbered above after. It returns the highest
// number on the page, or after if there is none, and whether higher ones may follow.
type probe func(after int64) (highest int64, more bool, err error)

// pageSpan is how many numbers a page is sure to cover, with the other files that lie among them.
const pageSpan = 300

// searchHighest finds the highest number, which lies from low to high, where a store can only list
// upwards. It takes a request for each halving, where listing would take one for each page.
func searchHighest(low, high int64, list probe) (int64, error) {
	for low < high {
		after := low
		if high-low > pageSpan {
			after = low + (high-low)/2
		}
		found, more, err := list(after)
		switch {
		case err != nil:
			return 0, err
		case found == after:
			high = after
		case !more:
			return found, nil
		default:
			// The files may have grown past high since it was set.
			low = found
			high = max(high, found)
		}
	}
	return low, nil
}
