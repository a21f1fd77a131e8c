package cases

import "strings"

// Notable is a question that only the model's weights can answer.
type Notable struct {
	// Mention names someone and says nothing of them. Related is about their field, and holds neither
	// the name nor the answer.
	Mention, Related string
	Question
}

// Unrelated notes pad a view.
var Unrelated = []string{
	"The spare key hangs behind the kitchen door, next to the torch.", "The sofa is due for new covers before the end of the month.",
	"The bins go out on Thursday night, and glass is collected every other week.",
	"The plumber will call between nine and noon about the dripping tap.",
}

// Notables returns every case. Only a surname is given, so that there is something to prime.
func Notables() (all []Notable) {
	for line := range strings.Lines(notables) {
		f := strings.Split(strings.TrimSpace(line), "|")
		all = append(all, Notable{"A friend of my aunt once mentioned " + f[0] + ".", f[1],
			Question{strings.ReplaceAll(f[2], "@", f[0]), strings.Split(f[3], ",")}})
	}
	return all
}

const notables = `Curie|Radioactivity was studied in Paris, in work that won two Nobel prizes.|Which element did @ discover?|radium,polonium
Fleming|Bacteriologists at a London hospital noticed mould on a culture dish.|What did @ discover?|penicillin
Bell|Teachers of the deaf in Boston experimented with sending sound along wires.|What did @ invent?|telephone
Darwin|Naturalists compared the finches of the Galapagos Islands.|On which ship did @ sail?|Beagle
Armstrong|The Apollo programme trained test pilots as astronauts.|Where did @ famously walk?|Moon
Watt|Instrument makers in Glasgow helped to start the Industrial Revolution.|Which machine did @ improve?|steam
Mendel|A friar in Brno worked out the laws of heredity in his garden.|Which plants did @ study?|pea,peas
Jenner|Country doctors noticed that milkmaids were spared a deadly infection.|Which disease did @ fight?|smallpox
Shelley|Gothic fiction was written one wet summer beside Lake Geneva.|Which novel did @ write?|Frankenstein
Stoker|An Irish theatre manager read up on the folklore of Transylvania.|Which novel did @ write?|Dracula
Doyle|Detective stories set in Baker Street ran in the Strand Magazine.|Which character did @ create?|Sherlock,Holmes
Carroll|An Oxford mathematician told children nonsense tales of a white rabbit.|Which heroine did @ create?|Alice
Wright|Two brothers from a bicycle shop in Dayton travelled to Kitty Hawk.|What did @ build?|airplane,aeroplane,aircraft,plane,Flyer
Nobel|A Swedish chemist made nitroglycerine safe to handle.|What did @ invent?|dynamite
Gutenberg|A goldsmith in Mainz cast metal letters for a Bible.|What did @ invent?|printing,press
Newton|A Cambridge mathematician is said to have watched an apple fall.|Which force did @ describe?|gravity,gravitation
Einstein|A patent clerk in Bern wrote on light, space and time.|Which theory did @ propose?|relativity
Crick|A Cambridge laboratory built a model of a double helix.|Which molecule did @ study?|DNA
Carter|Archaeologists dug for years in the Valley of the Kings.|Whose tomb did @ find?|Tutankhamun,Tutankhamen,Tut
Hillary|A beekeeper from New Zealand went to Nepal with Tenzing Norgay.|What did @ climb?|Everest
Ford|Assembly lines in Detroit turned out the Model T.|What did @ make?|car,cars,automobile,automobiles
Gates|Two school friends from Seattle wrote software for early personal computers.|Which company did @ found?|Microsoft
Jobs|The Macintosh and the iPhone were designed in Cupertino.|Which company did @ found?|Apple
Turing|Mathematicians at Bletchley Park broke German ciphers.|Which cipher machine did @ attack?|Enigma
Salk|Virologists in Pittsburgh sought to empty the wards of iron lungs.|Which disease did @ fight?|polio,poliomyelitis
Goodall|Primatologists watched tool use at Gombe in Tanzania.|Which animals did @ study?|chimpanzees,chimpanzee,chimps
Homer|Ancient Greek bards sang of the Trojan War.|Which poem did @ compose?|Iliad,Odyssey
Davis|Cool jazz and Kind of Blue were recorded in New York.|Which instrument did @ play?|trumpet
Woods|The Masters is played at Augusta every spring.|Which sport does @ play?|golf
Jordan|The Chicago Bulls won six championships in the nineties.|Which sport did @ play?|basketball
`
