//! Model files: round trips, stored samples of each released format, and damage.

use hmm_core::Model;
use hmm_emissions::families;
use hmm_io::model::{ModelFile, Provenance};
use rand::RngExt;

use crate::for_seeds;
use crate::generate::{Case, Size};

fn encodings(file: &ModelFile) -> [Vec<u8>; 2] {
    let (mut json, mut binary) = (Vec::new(), Vec::new());
    file.write_json(&mut json).unwrap();
    file.write_binary(&mut binary).unwrap();
    [json, binary]
}

fn decorated(model: &Model) -> ModelFile {
    let model = model.freeze("transitions", &[0, 0]).unwrap().freeze("start", &[]).unwrap();
    let names = (0..model.states()).map(|state| format!("\"état\" {state}\n")).collect();
    let provenance = Provenance { sequence: Some("id".into()), sequences: Some(3), ..Provenance::default() };
    ModelFile { provenance, ..model.with_names(names).unwrap().into() }
}

fn load(text: &str) -> Result<Model, String> {
    ModelFile::from_bytes(text.as_bytes(), &families()).map(|file| file.model).map_err(|error| error.to_string())
}

#[test]
fn both_formats_keep_every_bit() {
    for_seeds(100, |seed| {
        let file = decorated(&Case::new(seed, Size::Ordinary).model);
        for bytes in encodings(&file) {
            let loaded = ModelFile::from_bytes(&bytes, &families()).unwrap();
            assert!(loaded.model.parameters().eq(file.model.parameters()));
            assert_eq!((loaded.model.names(), &loaded.provenance), (file.model.names(), &file.provenance));
            assert_eq!(encodings(&loaded), encodings(&file));
        }
    });
}

#[test]
fn damaged_files_are_refused_without_a_panic() {
    for_seeds(300, |seed| {
        let Case { model, mut random, .. } = Case::new(seed, Size::Enumerable);
        let [json, binary] = encodings(&decorated(&model));
        for (mut bytes, checksummed) in [(json, false), (binary, true)] {
            let cut = random.random_range(0..bytes.len() - 1);
            assert!(ModelFile::from_bytes(&bytes[..cut], &families()).is_err());
            bytes[cut] ^= random.random_range(1..=255_u8);
            assert!(ModelFile::from_bytes(&bytes, &families()).is_err() || !checksummed);
            if checksummed {
                // With a matching checksum the damage reaches the decoder, which may accept a changed number.
                let checksum = crc32fast::hash(&bytes[16..]).to_le_bytes();
                bytes[12..16].copy_from_slice(&checksum);
                if let Ok(file) = ModelFile::from_bytes(&bytes, &families()) {
                    assert!(file.model.parameters().all(|parameter| parameter.validate().is_ok()));
                }
            }
        }
    });
}

#[test]
fn mistakes_in_a_handwritten_model_are_named() {
    let good = r#"{"start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
        "emission": {"family": "poisson", "columns": ["count"], "rates": [[10], [30]]}}"#;
    assert_eq!(load(&format!("\u{feff}{good}")).unwrap().parameter("rates").unwrap().values, [10.0, 30.0]);
    for (right, wrong, message) in [
        ("[0.1, 0.9]", "[0.1]", "transitions[1] must be a list of 2 entries"),
        ("[0.1, 0.9]", "[0.1, 0.5]", "transitions row 1: the probabilities sum to 0.6"),
        ("[30]", "[-30]", "rates of state 1: -30 is not"),
        ("[30]", "[\"x\"]", "rates[1][0] must be a number"),
        ("[[10], [30]]", "[[10, 30]]", "rates must have the shape [2, 1]"),
        ("rates", "rate", "has no \"rate\"; its parameters are rates"),
        ("poisson", "poison", "did you mean poisson?"),
        ("\"start\"", "\"version\": 9, \"start\"", "the format version is 9"),
        ("\"start\"", "\"frozen\": {\"start\": [[2]]}, \"start\"", "no entry [2] to freeze"),
        ("}}", "}", "line 2 column"),
    ] {
        let error = load(&good.replace(right, wrong)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn shared_values_may_be_written_once() {
    let model = |emission: &str| {
        let chain = r#""start": [1, 0], "transitions": [[1, 0], [0, 1]]"#;
        load(&format!(
            r#"{{{chain}, "emission": {{"family": "gaussian", "columns": ["u", "v"], "means": [[0, 0], [1, 1]], {emission}}}}}"#
        ))
    };
    let spreads = |emission| model(emission).unwrap().factors()[0].parameters()[1].values.clone();
    assert_eq!(spreads(r#""covariance": "spherical", "variances": [2, 3]"#), [2.0, 2.0, 3.0, 3.0]);
    assert_eq!(spreads(r#""covariance": "tied", "covariances": [[2, 1], [1, 2]]"#), [2.0, 1.0, 1.0, 2.0].repeat(2));
    assert!(
        model(r#""covariance": "spherical", "variances": [[2, 3], [3, 3]]"#)
            .unwrap_err()
            .contains("same for every column")
    );
}

/// Every later release must go on reading these files, so they are never rewritten.
#[test]
fn the_stored_samples_of_version_1_open_whole() {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let [json, binary] = ["v1.json", "v1.bin"].map(|name| ModelFile::load(&directory.join(name), &families()).unwrap());
    assert!(json.model.parameters().eq(binary.model.parameters()) && json.provenance == binary.provenance);
    for ModelFile { model, provenance, .. } in [json, binary] {
        assert_eq!((model.factors().len(), model.names().unwrap()), (12, &["calm".to_owned(), "wild".to_owned()][..]));
        assert_eq!((model.transitions(), model.free_parameters()), (&[0.9, 0.1, 0.30000000000000004, 0.7][..], 56));
        assert_eq!(model.parameter("degrees_of_freedom").unwrap().values, [3.0, 30.0]);
        assert_eq!(
            (provenance.sequence.as_deref(), provenance.share, provenance.trace),
            (Some("id"), Some(0.25), vec![-20.5, -10.25])
        );
    }
}
