//! The part of a reply that two servers must agree on.

use std::fmt;

use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{RData, Record, RecordType},
};

/// Each section is sorted, in lower case, and without the SOA's serial.
#[derive(Clone, PartialEq)]
pub struct Reply {
    pub code: ResponseCode,
    pub answers: Vec<Entry>,
    pub authorities: Vec<Entry>,
    pub additionals: Vec<Entry>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub owner: String,
    pub kind: RecordType,
    pub data: String,
    pub ttl: Option<u32>,
}

impl Reply {
    /// What has been through a cache has aged by an unknown time, so its TTLs are left out.
    pub fn new(message: &Message, may_be_cached: bool) -> Self {
        let section = |records: &[Record]| {
            let mut entries = Vec::from_iter(records.iter().map(|record| {
                let mut data = record.data.clone();
                if let RData::SOA(soa) = &mut data {
                    soa.serial = 0;
                }
                let (owner, data) = (record.name.to_ascii().to_lowercase(), data.to_string().to_lowercase());
                Entry { owner, kind: record.record_type(), data, ttl: (!may_be_cached).then_some(record.ttl) }
            }));
            entries.sort();
            entries
        };
        Self {
            code: message.metadata.response_code,
            answers: section(&message.answers),
            authorities: section(&message.authorities),
            additionals: section(&message.additionals),
        }
    }

    pub fn is_no_data(&self) -> bool {
        self.code == ResponseCode::NoError && self.answers.is_empty()
    }

    pub fn is_no_name(&self) -> bool {
        self.code == ResponseCode::NXDomain && self.answers.is_empty()
    }

    pub fn has(&self, kind: RecordType) -> bool {
        self.answers.iter().any(|entry| entry.kind == kind)
    }

    /// Whether it has answers, all of this type.
    pub fn has_only(&self, kind: RecordType) -> bool {
        !self.answers.is_empty() && self.answers.iter().all(|entry| entry.kind == kind)
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        write!(f, "{:?}", self.code)?;
        for (section, entries) in
            [("answer", &self.answers), ("authority", &self.authorities), ("extra", &self.additionals)]
        {
            for Entry { owner, kind, data, ttl } in entries.iter().take(SHOWN) {
                write!(f, "\n    {section}: {owner} {} {kind} {data}", ttl.map_or("-".into(), |ttl| ttl.to_string()))?;
            }
            if entries.len() > SHOWN {
                write!(f, "\n    {section}: and {} more", entries.len() - SHOWN)?;
            }
        }
        Ok(())
    }
}
