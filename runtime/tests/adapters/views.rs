//! Access rules, maps, images and bad ranges.

use ferrule::{
    Access, Buffer, ChannelOrder, ChannelType, Error, Format, Image, Result, Shape, scope,
};

use crate::{Rig, cases, refused};

cases![
    access_only_narrows,
    maps_exclude_as_borrows_do,
    many_maps_end_in_any_order,
    bad_ranges_are_refused,
    empty_views_work,
    images_of_every_shape,
    an_image_leaves_its_padding,
];

fn access_only_narrows(rig: &Rig) -> Result<()> {
    let whole = Buffer::<u32>::zeroed(8)?;
    let view = whole
        .restrict(Access::Read, Access::Write)?
        .slice(1..)?
        .slice(2..4)?;
    assert_eq!(
        (view.device_access(), view.host_access(), view.offset()),
        (Access::Read, Access::Write, 12)
    );
    assert_eq!(
        (view.parent().unwrap().len(), whole.parent().is_none()),
        (32, true)
    );
    refused!(
        view.restrict(Access::ReadWrite, Access::Write),
        Error::Denied { .. }
    );
    refused!(
        view.restrict(Access::Read, Access::Read),
        Error::Denied { .. }
    );
    refused!(view.map(), Error::Denied { .. });
    refused!(view.map_mut(), Error::Denied { .. });
    refused!(rig.queue.read(&mut [0; 2], &view), Error::Denied { .. });
    refused!(
        rig.queue
            .write(&view.restrict(Access::None, Access::None)?, &[0; 2]),
        Error::Denied { .. }
    );
    rig.queue.write(&view, &[1, 2])?;
    assert_eq!(whole.to_vec()?, [0, 0, 0, 1, 2, 0, 0, 0]);
    let (around, offset) = view.aligned_for(rig.queue.device());
    assert_eq!((around.offset() + offset, around.len() - offset), (12, 8));
    Ok(())
}

fn maps_exclude_as_borrows_do(rig: &Rig) -> Result<()> {
    let whole = Buffer::<u8>::zeroed(8)?;
    let (low, high) = (whole.slice(..4)?, whole.slice(4..)?);
    rig.queue.fill(&whole, 1)?;
    let (first, second, mut third) = (low.map()?, low.map()?, high.map_mut()?);
    assert_eq!(whole.map_count(), 3);
    refused!(low.map_mut(), Error::Mapped { .. });
    refused!(whole.map(), Error::Mapped { .. });
    refused!(rig.queue.fill(&low, 2), Error::Mapped { .. });
    refused!(whole.close(), Error::Mapped { .. });
    third.fill(3);
    third.unmap()?;
    rig.queue.copy(&high.slice(..1)?, &low.slice(..1)?)?;
    refused!(rig.other.fill(&high, 2), Error::Mapped { .. });
    drop((first, second));
    assert_eq!(
        (whole.map_count(), whole.to_vec()?),
        (0, vec![1, 1, 1, 1, 1, 3, 3, 3])
    );
    Ok(())
}

fn many_maps_end_in_any_order(_: &Rig) -> Result<()> {
    const COUNT: usize = 30_000;
    let whole = Buffer::<usize>::zeroed(COUNT)?;
    let views: Vec<_> = (0..COUNT)
        .map(|index| whole.slice(index..=index))
        .collect::<Result<_>>()?;
    let mut maps: Vec<_> = (views.iter().map(|view| view.map_mut())).collect::<Result<_>>()?;
    (0..).zip(&mut maps).for_each(|(index, map)| map[0] = index);
    assert_eq!(whole.map_count(), COUNT);
    fastrand::Rng::with_seed(3).shuffle(&mut maps);
    let last = maps.pop().unwrap();
    drop(maps);
    let range = last[0] * size_of::<usize>()..(last[0] + 1) * size_of::<usize>();
    assert_eq!(whole.map().err(), Some(Error::Mapped { range }));
    drop(last);
    assert!(whole.to_vec()?.into_iter().eq(0..COUNT));
    Ok(())
}

fn bad_ranges_are_refused(rig: &Rig) -> Result<()> {
    let buffer = Buffer::<u16>::zeroed(12)?;
    assert_eq!(
        buffer.slice(3..13).unwrap_err(),
        Error::OutOfBounds {
            range: 3..13,
            limit: 12
        }
    );
    refused!(buffer.slice(..=usize::MAX), Error::OutOfBounds { .. });
    refused!(buffer.slice(13..), Error::OutOfBounds { .. });
    refused!(
        buffer.rect([1, 0], [4, 3], [4, 0]),
        Error::OutOfBounds { .. }
    );
    refused!(buffer.rect([0, 0], [4, 2], [3, 0]), Error::Invalid(_));
    refused!(
        buffer.rect([0, usize::MAX], [2, 2], [4, 0]),
        Error::Invalid(_)
    );
    refused!(
        buffer.rect([0], [usize::MAX], [0, 0]),
        Error::OutOfBounds { .. }
    );
    refused!(
        buffer.slice(1..3)?.cast::<u32>(),
        Error::Misaligned { value: 2, unit: 4 }
    );
    refused!(
        buffer.slice(..3)?.cast::<u32>(),
        Error::Misaligned { value: 6, unit: 4 }
    );
    refused!(rig.queue.write(&buffer, &[0; 11]), Error::Mismatch { .. });
    refused!(rig.queue.copy(&buffer, &buffer), Error::Overlap { .. });
    refused!(Buffer::<u64>::zeroed(usize::MAX), Error::OutOfMemory { .. });
    refused!(
        Buffer::<u8>::zeroed(1 << 62)?.map(),
        Error::OutOfMemory { .. }
    );
    refused!(
        rig.queue.fill(&Buffer::<u8>::zeroed(1 << 62)?, 0),
        Error::Adapter { .. }
    );
    Ok(())
}

fn empty_views_work(rig: &Rig) -> Result<()> {
    for empty in [
        Buffer::<u64>::zeroed(0)?,
        Buffer::from_owner(Vec::new()),
        Buffer::zeroed(3)?.slice(3..)?,
    ] {
        rig.queue.fill(&empty, 1)?.wait()?;
        rig.queue.copy(&empty, &empty)?.wait()?;
        rig.queue.read(&mut [], &empty)?;
        assert!(empty.map_mut()?.is_empty() && empty.to_vec()?.is_empty());
        empty.close()?;
    }
    Ok(())
}

const RG: Format = Format(ChannelOrder::RG, ChannelType::UNSIGNED_INT8);

fn images_of_every_shape(rig: &Rig) -> Result<()> {
    for (shape, last) in [
        (Shape::D1(24), [23, 0, 0]),
        (Shape::D2(6, 4), [5, 3, 0]),
        (Shape::D3(2, 3, 4), [1, 2, 3]),
        (Shape::D1Array(6, 4), [5, 3, 0]),
        (Shape::D2Array(2, 3, 4), [1, 2, 3]),
    ] {
        let image = Image::new(RG, shape)?;
        let mut pixels: Vec<u16> = (100..124).collect();
        rig.queue
            .write(&image.pixels([0; 3], last.map(|index| index + 1))?, &pixels)?;
        rig.queue
            .copy::<u16>(&image.pixels([0], [1])?, &image.pixels(last, [1; 3])?)?;
        pixels[0] = 123;
        assert_eq!(image.buffer().cast::<u16>()?.to_vec()?, pixels);
        refused!(
            image.pixels::<u16, 3>(last, [1, 2, 1]),
            Error::OutOfBounds { .. }
        );
        refused!(image.pixels::<u8, 1>([0], [1]), Error::Mismatch { .. });
    }
    let nonsense = Format(ChannelOrder::SRGBA, ChannelType::FLOAT);
    assert!(
        Format::supported().any(|format| format == RG)
            && Format::supported().all(|format| format != nonsense)
    );
    refused!(Image::new(nonsense, Shape::D1(1)), Error::Invalid(_));
    refused!(Image::new(RG, Shape::D2(4, 0)), Error::Invalid(_));
    Ok(())
}

fn an_image_leaves_its_padding(rig: &Rig) -> Result<()> {
    let mut memory = [9_u16; 8];
    scope(|scope| {
        let buffer = scope.buffer(&mut memory);
        refused!(
            Image::over(&buffer, RG, Shape::D2(2, 3), [8, 0]),
            Error::OutOfBounds { .. }
        );
        let image = Image::over(&buffer, RG, Shape::D2(2, 3), [6, 0])?;
        assert_eq!(
            (image.pitches()[0], image.format(), image.shape()),
            (6, RG, Shape::D2(2, 3))
        );
        rig.queue
            .fill(&image.pixels([0, 0], [2, 3])?, 1_u16)
            .map(drop)
    })?;
    assert_eq!(memory, [1, 1, 9, 1, 1, 9, 1, 1]);
    Ok(())
}
