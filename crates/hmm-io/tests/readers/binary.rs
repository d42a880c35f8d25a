//! NumPy arrays and Parquet tables.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArrayType, DoubleType, Int32Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::*;

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Two row groups, each with a row of sequence `a` and one of `b`; the later dates come first.
pub fn parquet(compression: Compression) -> Vec<u8> {
    let schema = "message table { required binary id (UTF8); required int32 day (DATE); optional double x; }";
    let properties = Arc::new(WriterProperties::builder().set_compression(compression).build());
    let mut file =
        SerializedFileWriter::new(Vec::new(), parse_message_type(schema).unwrap().into(), properties).unwrap();
    for (day, x, levels) in [(19_754, 0.1, [1, 0]), (19_753, -2.0, [0, 1])] {
        let mut group = file.next_row_group().unwrap();
        for index in 0..3 {
            let mut column = group.next_column().unwrap().unwrap();
            match index {
                0 => column.typed::<ByteArrayType>().write_batch(&["a".into(), "b".into()], None, None),
                1 => column.typed::<Int32Type>().write_batch(&[day; 2], None, None),
                _ => column.typed::<DoubleType>().write_batch(&[x], Some(&levels), None),
            }
            .unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

#[test]
fn arrays_of_each_shape_and_order() {
    let bytes = |order, shape| npy("|u1", order, shape, &[1, 2, 3, 4, 5, 6]);
    gives("t.npy", bytes("False", "6,"), "", "1 2 3 4 5 6");
    gives("t.npy", bytes("False", "3, 2"), "", "1/2 3/4 5/6");
    gives("t.npy", bytes("True", "3, 2"), "", "1/4 2/5 3/6");
    gives("t.npy", bytes("False", "3, 2"), "symbols=x1", "2 4 6");
    gives("t.npy", bytes("False", "2, 3"), "layout=wide", "1 2 3 | 4 5 6");
    gives("t.npy", bytes("False", "3, 1, 2"), "", "1/2 | 3/4 | 5/6");
    gives("t.npy", npy("|u1", "True", "2, 2, 2", &[1, 2, 3, 4, 5, 6, 7, 8]), "", "1/5 3/7 | 2/6 4/8");
    gives("data", npy(">f4", "False", "2,", &[0.5, f32::NAN].map(f32::to_be_bytes).concat()), "", "0.5 ?");
}

#[test]
fn bad_arrays() {
    let infinite = [0.5, f64::INFINITY].map(f64::to_le_bytes).concat();
    refuses("t.npy", npy("<f8", "False", "2,", &infinite), "", "t.npy, row 2: \"inf\" is not finite");
    refuses("t.npy", npy("<f8", "True", "100000000000, 2", &[0; 16]), "", "cannot be read");
    refuses("t.npy", npy("|O", "False", "1,", &[0; 8]), "", "not plain numbers");
    refuses("t.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "", "header is longer than the limit");
}

#[test]
fn parquet_tables() {
    for content in [parquet(Compression::SNAPPY), gzip(&parquet(Compression::UNCOMPRESSED))] {
        let dataset = read("t.parquet", &content, "sequence=id time=day records");
        assert_eq!(show(&dataset), "? 0.1 | -2 ?");
        assert_eq!(written(&dataset), "id,day,x\na,2024-01-31,\na,2024-02-01,0.1\nb,2024-01-31,-2\nb,2024-02-01,\n");
        assert_located(&dataset, 1, 0, "t.parquet, row 4");
        refuses("t.parquet", &content, "sequence=id", "row 3, column day: the dates run backwards");
    }
}
